"""The cocotb benches, which run inside a simulator, and their Verilog harnesses."""
