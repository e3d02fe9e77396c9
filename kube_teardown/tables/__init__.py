"""The tables that name every step, system and cloud. They import none of them, so any layer may read them."""
