"""`OpenApiTools`: a tool for each operation of an OpenAPI 3 spec."""
