"""Shows what stores hold: in the terminal, as a page, as figures, tables and graph files."""
