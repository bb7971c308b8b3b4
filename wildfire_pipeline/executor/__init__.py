"""Training jobs: folders in the store that any process, container or pod can run."""
