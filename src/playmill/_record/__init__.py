"""Bot play of real games, with exact inputs and pose."""
