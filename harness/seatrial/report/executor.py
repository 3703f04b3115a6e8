"""Which build a run belongs to. Shards of one build describe themselves alike, which is how they are merged."""

import os

from seatrial.host import process

# The CI's name and type in Allure, then the variables that hold the build's number, address and commit.
_SYSTEMS = (
    ("GitHub Actions", "github", "GITHUB_RUN_NUMBER", "", "GITHUB_SHA"),
    ("GitLab CI", "gitlab", "CI_PIPELINE_IID", "CI_PIPELINE_URL", "CI_COMMIT_SHA"),
    ("Jenkins", "jenkins", "BUILD_NUMBER", "BUILD_URL", "GIT_COMMIT"),
)


def describe_executor(run_id: str) -> tuple[dict[str, object], str]:
    """The content of Allure's executor.json, and the commit under test."""
    env = os.environ
    if name := env.get("SEATRIAL_BUILD"):
        return {"name": "seatrial", "buildName": name}, _checked_out_commit()
    for name, kind, number, address, commit in _SYSTEMS:
        if env.get(number, "").isdigit():
            url = env.get(address, "")
            if kind == "github":
                repository = f"{env.get('GITHUB_SERVER_URL')}/{env.get('GITHUB_REPOSITORY')}"
                url = f"{repository}/actions/runs/{env.get('GITHUB_RUN_ID')}"
            build = f"{env.get('GITHUB_WORKFLOW', 'build')} {env[number]}"
            described = {
                "name": name,
                "type": kind,
                "buildOrder": int(env[number]),
                "buildName": build,
                "buildUrl": url,
            }
            return described, env.get(commit) or _checked_out_commit()
    return {"name": "local", "buildName": run_id}, _checked_out_commit()


def variant() -> str:
    """What sets this shard apart from others of the build that run the same tests, such as `kind 1.33`."""
    return os.environ.get("SEATRIAL_VARIANT", "").strip()


def _checked_out_commit() -> str:
    try:
        return process.run(["git", "rev-parse", "HEAD"], timeout=10).strip()
    except process.CommandError:
        return ""
