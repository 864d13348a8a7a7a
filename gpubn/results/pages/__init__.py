"""The templates, styles and scripts of the reports. `cytoscape/` is fetched by scripts/fetch-cytoscape."""
