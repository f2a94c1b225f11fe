"""Switches off the libraries' calls home. A user who sets one of these variables keeps their own value."""

import os

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "DISABLE_SAFETENSORS_CONVERSION": "1",
}


def be_quiet() -> None:
    """Most libraries read their switches on import, so this runs when raysearch is imported."""
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
