"""How the engine uses the machine: devices, threads, memory and the faster of two libraries. No statistics."""
