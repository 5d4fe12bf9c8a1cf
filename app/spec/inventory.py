"""What a cluster reports about itself and about a member's standing there."""

from datetime import datetime

from app.spec.values import Value


class NodeKind(Value):
    """Nodes that are alike. GPUs are counted by model, with "" for those that have none."""

    count: int
    cpus: int
    memory: int
    scratch: int
    gpus: dict[str, int] = {}
    gpu_memory: int | None = None
    features: list[str] = []
    partitions: list[str] = []


class Partition(Value):
    name: str
    max_time: int | None = None


class Queue(Value):
    running: int = 0
    waiting: int = 0


class Share(Value):
    account: str
    factor: float  # From 0, last in line, to 1, first.

    @property
    def in_words(self) -> str:
        if self.factor >= 2 / 3:
            return "High: you have used little of your share, so your jobs go ahead of most."
        if self.factor >= 1 / 3:
            return "Middling: you have used about your share."
        return "Low: you or your group have used a lot lately, so others' jobs go first."


class Inventory(Value):
    """A part that the cluster would not tell stays empty, and no check relies on it."""

    surveyed_at: datetime | None = None
    thoroughly_at: datetime | None = None

    nodes: list[NodeKind] = []
    partitions: list[Partition] = []
    free_gpus: dict[str, int] = {}
    queues: dict[str, Queue] = {}
    shares: list[Share] = []

    version: tuple[int, int] | None = None  # The scheduler's.
    accounts: list[str] = []
    qos: list[str] = []
    highest_task: int | None = None
    reserves_per_cpu: bool = False
    others_are_hidden: bool = False
    modules: list[str] = []
    conda_envs: list[str] = []
    programs: list[str] = []

    def largest_node(self, partition: str) -> NodeKind | None:
        kinds = (kind for kind in self.nodes if partition in kind.partitions)
        return max(kinds, key=lambda kind: (kind.memory, kind.cpus), default=None)

    @property
    def conda_root(self) -> str | None:
        roots = [path.partition("/envs/")[0] for path in self.conda_envs]
        return next((root for root in roots if root in self.conda_envs), None)
