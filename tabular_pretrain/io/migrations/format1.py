"""From format 1's tree to format 2's. Frozen: it names what those files hold, not today's code.

Format 1 was a dump of attributes, under the names that classes and attributes then had.
"""

import json
from typing import Any

Node = Any
Fields = dict[str, Node]

_KINDS = {
    "CategoryEmbedding": "category_embedding",
    "ColumnFacts": "column_facts",
    "ColumnReconstruction": "column_reconstruction",
    "Components": "components_block",
    "DateScaler": "dates_step",
    "DriftCheck": "drift_check",
    "Features": "features",
    "InputEncoding": "input_encoding",
    "Inputs": "inputs_block",
    "Layer": "layer_block",
    "Layout": "layout",
    "LevelCoder": "categories_step",
    "LevelCounter": "counts_step",
    "LinearPath": "linear_path",
    "MLP": "mlp",
    "MaskCopula": "mask_copula",
    "MixupPredictorNet": "mixup_predictor_net",
    "NumberScaler": "numbers_step",
    "Prototypes": "prototypes_block",
    "QuantityScale": "quantity_scale",
    "RowEncoder": "row_encoder",
    "Schema": "schema",
    "Slot": "slot",
    "Sources": "sources_block",
    "StudentHead": "student_head",
    "StudentNet": "student_net",
    "TwoStageFeatures": "two_stage_features",
    "Vocabulary": "vocabulary",
}
_RECORDS = {
    "ColumnFacts": ("column", "read_as", "width", "missing_share", "left_out_because"),
    "Slot": ("column", "name", "levels"),
}
_OF_ESTIMATORS = {
    *("_linear", "_log_class_weights", "_predictor", "_scale", "_temperature", "classes_"),
    *("feature_names_in_", "n_features_in_", "n_steps_", "n_unlabeled_rows_", "net_"),
    *("predictor_share_", "teacher_weights_", "transformer_"),
}


def converted(tree: Node) -> Node:
    return _Converter().node(tree)


def _inner(node: Node) -> Node:
    return node[2] if node[0] == "first" else node


def _state(node: Node) -> Fields:
    return _inner(node)[2]


def _dict(fields: Fields) -> Node:
    return ["dict", *([name, value] for name, value in fields.items())]


def _keyed(fields: Fields) -> Fields:
    return {name.strip("_"): value for name, value in fields.items()}


class _Converter:
    def __init__(self) -> None:
        self.shared: dict[int, Node] = {}

    def node(self, node: Node) -> Node:
        if isinstance(node, dict):
            return {name: self.node(each) for name, each in node.items()}
        match node:
            case ["first", number, content]:
                self.shared[number] = ["first", number, self.node(content)]
                return self.shared[number]
            case ["again", number]:
                return self.shared[number]  # whole, since its first place may now come later
            case ["dict", *pairs]:
                return ["dict", *([self.node(key), self.node(value)] for key, value in pairs)]
            case ["ours", name, fields]:
                return _part(name, self.node(fields))
            case ["record", name, *items]:
                state = dict(zip(_RECORDS[name], map(self.node, items), strict=True))
                return ["part", _KINDS[name], state]
            case ["module", name, _, *parts] if "." not in name:
                fields = {key: each for part in parts for key, each in self.node(part).items()}
                return ["part", _KINDS[name], _module(name, fields)]
            case ["net", name, parameters, fitted, history]:
                state = _net(name, self.node(parameters), self.node(fitted))
                return ["part", _KINDS.get(name, name), state | {"history": json.dumps(history)}]
            case ["front_end", columns, steps]:
                return _column_transformer(columns, self.node(steps))
            case [*items]:
                return [self.node(item) for item in items]
        return node


def _part(name: str, fields: Fields) -> Node:
    if name not in _KINDS:
        return ["part", name, _estimator(fields)]
    if name == "LinearPath":
        _, weights, intercepts, classes = _inner(fields.pop("model"))
        fields |= {"weights": weights, "intercepts": intercepts, "classes": classes}
    return ["part", _KINDS[name], _keyed(fields)]


def _column_transformer(columns: Node, steps: Node) -> Node:
    for _, _, step, (_, *used) in steps[1:]:
        state = _state(step)
        forms = dict((state.get("forms") or ["dict"])[1:])  # it listed only text columns
        state["forms"] = _dict({column: forms.get(column, "") for column in used})
        state["reading_rules"] = 1
    return ["part", "column_transformer", {"steps": steps, "columns": columns}]


def _module(name: str, fields: Fields) -> Fields:
    if name == "MLP":
        return {"layers": ["list", *fields.values()]}
    if name == "InputEncoding":
        del fields["n_units"], fields["is_plain"]
        fields["one_unit_a_column"] = fields.pop("is_one_unit_a_column")
        fields["one_slot_a_column"] = fields.pop("is_one_slot_a_column", False)  # a shortcut only
    return fields


def _net(name: str, parameters: Fields, fitted: Fields) -> Fields:
    state = _keyed(fitted)
    state["n_slots"] = state.pop("n_features_in")
    if name == "MixupPredictorNet":
        state |= {key: parameters.pop(key) for key in ("n_classes", "n_labeled")}
    if name in ("MCLNet", "AMCLNet"):
        n_decoded = n_units = len(_state(_state(state["module"])["inputs"])["names"]) - 1
        if decoder := _inner(state["heads"])[-1].get("decoder"):
            n_decoded = _inner(decoder)[3]["out_features"]
        state["n_dropped_bins"] = n_units - n_decoded
    return state | {"parameters": _dict(parameters)}


def _estimator(fields: Fields) -> Fields:
    state = {}
    if "_schema" in fields:
        del fields["n_steps_"], fields["unused_columns_"]
        front_end = _keyed(
            {key: fields.pop(key) for key in ("_schema", "layout_", "_facts", "_drift")}
        )
        front_end["transformer"] = fields.pop("preprocessor_")
        encoder = _keyed({key: fields.pop(key) for key in ("net_", "_features")})
        encoder["front_end"] = ["part", "front_end", front_end]
        encoder["n_rows"] = fields.pop("n_pretraining_rows_")
        state["encoder"] = ["part", "fitted_encoder", encoder]
    if "_sklearn_output_config" in fields:
        state["output"] = fields.pop("_sklearn_output_config")
    state |= _keyed({name: fields.pop(name) for name in list(fields) if name in _OF_ESTIMATORS})
    # Parameters were not told from other attributes, and both are set on a default estimator.
    return state | {"parameters": _dict({}), "attributes": _dict(fields)}
