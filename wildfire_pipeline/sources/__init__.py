"""One module a provider: read its files into common units."""
