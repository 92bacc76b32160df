"""The methods by name."""

from fewtag.errors import FewtagError
from fewtag.methods.base import Method
from fewtag.methods.episodic import EpisodicMethod
from fewtag.methods.laso import Laso
from fewtag.methods.mlp import PretrainedMlp
from fewtag.methods.propagation import Propagation
from fewtag.methods.protonet import ProtoNet
from fewtag.methods.regions.method import Regions
from fewtag.methods.relation import RelationNet

DEFAULT_METHOD = "regions"
METHODS: dict[str, type[Method]] = {
    "regions": Regions,
    "protonet": ProtoNet,
    "relation": RelationNet,
    "propagation": Propagation,
    "mlp": PretrainedMlp,
    "laso": Laso,
}


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise FewtagError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]


def trainable_class(name: str) -> type[EpisodicMethod]:
    if not issubclass(chosen := method_class(name), EpisodicMethod):
        raise FewtagError(f"{name} does not train on the papers' episodes.")
    return chosen
