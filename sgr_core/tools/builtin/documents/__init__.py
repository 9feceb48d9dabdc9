"""`DocumentSearchTool`: searching folders of documents."""
