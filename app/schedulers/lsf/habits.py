"""What the same request means differs from one LSF site to the next."""

from app.spec.site import Profile, Target

# A script that is brought to another scheduler says nothing of its site, so it is read as on Euler.
_EULER = Profile(title="Euler", scheduler="lsf", memory_per="cpu", scratch_resource="scratch")


def site_of(target: Target) -> Target:
    """The site by whose habits a request is read."""
    return target if target.profile.scheduler == "lsf" else Target(_EULER)


def reserves_per_core(target: Target) -> bool:
    """Whether memory and scratch in `rusage` are for each slot, and not for each host."""
    return target.profile.memory_per == "cpu" or target.inventory.reserves_per_cpu


def limit_unit(target: Target) -> str:
    return target.profile.memory_limit_unit or target.profile.memory_unit
