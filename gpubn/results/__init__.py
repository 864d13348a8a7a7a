"""Result types and their files."""
