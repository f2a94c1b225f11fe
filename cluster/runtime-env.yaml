# ray job submit --working-dir . --runtime-env cluster/runtime-env.yaml -- raysearch tune ccs-race
#
# The nodes need raysearch installed, as in the Dockerfile. Set passwords and AWS keys on the nodes, not here:
# Ray shows a job's runtime environment to whoever can open its dashboard.
excludes: [.git, .venv, "*.parquet"]
env_vars:
  PYTHONUNBUFFERED: "1"
  # RAYSEARCH_STORAGE: s3://my-bucket/raysearch
  # RAYSEARCH_STUDY_URL: postgresql://raysearch@db.internal/raysearch # with PGPASSWORD set on the head
  # MLFLOW_TRACKING_URI: http://mlflow.internal:5000
