"""ONNX runtimes. Each module defines `runtime`, and its name is the second half of a target's."""
