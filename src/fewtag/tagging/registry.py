"""The methods by name."""

from fewtag._common.errors import FewtagError
from fewtag.core.method import Method
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.papers.methods.laso import Laso
from fewtag.papers.methods.mlp import PretrainedMlp
from fewtag.papers.methods.propagation import Propagation
from fewtag.papers.methods.protonet import ProtoNet
from fewtag.papers.methods.relation import RelationNet
from fewtag.regions.method import Regions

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
