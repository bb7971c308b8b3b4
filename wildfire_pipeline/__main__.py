from wildfire_pipeline.cli.main import main

main()
