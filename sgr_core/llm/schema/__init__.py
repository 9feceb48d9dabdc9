"""JSON Schema in the forms that models accept."""
