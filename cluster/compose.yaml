# Ray, MLflow, PostgreSQL and S3 on one machine. Only the Jobs API and MLflow are published, on loopback.
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32) STORE_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f cluster/compose.yaml up --build
name: raysearch

x-keys: &keys
  AWS_ACCESS_KEY_ID: raysearch
  AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:?choose a password for PostgreSQL and S3}

x-image: &image
  build: {context: .., dockerfile: cluster/Dockerfile}

x-ray: &ray
  <<: *image
  shm_size: 2gb
  environment:
    <<: *keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_REGION: us-east-1
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose a token for Ray}
    PGPASSWORD: ${STORE_PASSWORD}
    RAYSEARCH_STORAGE: s3://raysearch
    RAYSEARCH_STUDY_URL: postgresql://raysearch@postgres/raysearch
    MLFLOW_TRACKING_URI: http://mlflow:5000

services:
  head:
    <<: *ray
    command: ray start --block --head --port 6379 --num-cpus 0 --dashboard-host 0.0.0.0
    ports: ["127.0.0.1:8265:8265"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  worker:
    <<: *ray
    command: ray start --block --address head:6379
    restart: on-failure
    deploy: {replicas: 2}
    depends_on: [head]

  mlflow:
    <<: *image
    command: >-
      mlflow server --host 0.0.0.0 --allowed-hosts mlflow:5000,localhost:5000,127.0.0.1:5000
      --backend-store-uri sqlite:////home/ray/mlflow/mlflow.db --artifacts-destination /home/ray/mlflow/artifacts
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["mlflow:/home/ray/mlflow"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: raysearch
      POSTGRES_PASSWORD: ${STORE_PASSWORD}
    healthcheck: {test: pg_isready -h 127.0.0.1 -U raysearch, interval: 2s, retries: 30}
    volumes: ["postgres:/var/lib/postgresql/data"]

  s3:
    image: chrislusf/seaweedfs
    command: server -s3 -dir=/data -ip=s3 -ip.bind=0.0.0.0 -master.telemetry=false
    environment: *keys
    volumes: ["s3:/data"]

  bucket:
    image: chrislusf/seaweedfs
    entrypoint: [sh, -c]
    command:
      - >-
        until echo s3.bucket.list | weed shell -master=s3:9333 | grep -q raysearch;
        do echo 's3.bucket.create -name raysearch' | weed shell -master=s3:9333; sleep 2; done
    depends_on: [s3]

volumes: {mlflow: {}, postgres: {}, s3: {}}
