"""The circuit around a core: its serial link, its weight loader and the board's top module."""
