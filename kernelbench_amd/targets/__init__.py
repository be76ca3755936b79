"""Where submissions are built and run: `rocm`, `cuda` and `cpu`. `selection` picks one."""
