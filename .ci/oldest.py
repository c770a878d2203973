"""Print the oldest versions that pyproject.toml admits, for pip. Name extras, or `core`."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
groups = project["optional-dependencies"] | {"core": project["dependencies"]}
for name in sys.argv[1:]:
    for requirement in groups[name]:
        print(requirement.replace(">=", "=="))
