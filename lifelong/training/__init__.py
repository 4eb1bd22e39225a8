"""Takes one agent through a curriculum, into a store."""
