"""`HttpTool` and `OpenApiTools`: tools that each make one HTTP request."""
