"""What the notebooks show: tables, charts and computed sentences."""
