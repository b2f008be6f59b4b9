"""The alert rules and the dashboard in config/monitoring."""

import json
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "config/monitoring"
RULES = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["spec"]
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
PANELS = json.loads((FOLDER / "dashboard.json").read_text())["panels"]
TARGETS = [target for panel in PANELS for target in panel["targets"]]
