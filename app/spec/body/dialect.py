from collections.abc import Mapping
from dataclasses import dataclass, field

Paragraph = list[str]


@dataclass(frozen=True)
class Dialect:
    """The shell text by which a running job speaks to its scheduler."""

    run_id: str  # Gives ID, or ID_TASK in an array.
    allocation: str  # A command that describes what the job was given.
    task_variable: str = ""  # Arithmetic that counts a sweep's tasks from 0.
    restarts: str = "0"
    on_each_task: str = ""  # Prefixes for a command.
    on_each_node: str = ""
    cancel: str = ""  # Commands that act on this very job or task.
    requeue: str = ""
    signal_tasks: str = ""  # With the signal named by $1.
    stop_signals: str = "TERM"  # Those by which the scheduler ends a job.
    # Values for the variables that a command written for another scheduler may use.
    borrowed: Mapping[str, str] = field(default_factory=dict)
