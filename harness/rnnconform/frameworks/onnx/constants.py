"""The values in a graph that do not depend on its inputs."""

from typing import Any

from onnx import helper, numpy_helper

from rnnconform.precision import Array


class Constants:
    """Initialisers, Constant nodes, and what is computed from those alone. Each is evaluated when asked for."""

    def __init__(self, graph: Any, opsets: Any) -> None:
        self._opsets = {opset.domain: opset.version for opset in opsets}
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self._producers: dict[str, Any] = {}
        for node in graph.node:
            has_body = any(attribute.HasField("g") for attribute in node.attribute)
            if (
                not has_body
                and not node.op_type.startswith("Random")
                and all(name in self for name in node.input if name)
            ):
                self._producers |= dict.fromkeys(filter(None, node.output), node)

    def __contains__(self, name: str) -> bool:
        return name in self._stored or name in self._producers

    def __getitem__(self, name: str) -> Array:
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name])
        node = self._producers[name]
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            return numpy_helper.to_array(node.attribute[0].t)
        from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

        inputs = {other: self[other] for other in node.input if other}
        declared = [[helper.make_empty_tensor_value_info(other) for other in names] for names in (inputs, [name])]
        graph = helper.make_graph([node], "constant", *declared)
        return ReferenceEvaluator(graph, opsets=self._opsets).run(None, inputs)[0]
