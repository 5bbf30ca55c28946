"""Finds the policy that `--policy` or `TAILRACE_POLICY` names."""

from pathlib import Path

from worker.cli.flags import Flags
from worker.config.policy import Policy, load_policy
from worker.config.settings import load_settings


def policy_of(flags: Flags) -> Policy | None:
    return load_policy(load_settings(**flags).policy)


def without_policy(files: list[Path], flags: Flags) -> list[Path]:
    """Leaves out the policy's own file, which `*.yaml` may take too."""
    policy = load_settings(**flags).policy
    return [file for file in files if not (policy and file.resolve() == policy.resolve())]
