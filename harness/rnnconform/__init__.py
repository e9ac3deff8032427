"""A conformance harness for recurrent networks."""
