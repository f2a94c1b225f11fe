# ray up cluster/aws.yaml, and then `ray dashboard cluster/aws.yaml` for an SSH tunnel to the Jobs API.
# Before that, push the image, and write a token: mkdir -p ~/.ray && openssl rand -hex 32 > ~/.ray/auth_token
cluster_name: raysearch
max_workers: 8
idle_timeout_minutes: 5

provider: {type: aws, region: us-west-2}
auth: {ssh_user: ubuntu}

docker:
  image: raysearch:latest
  container_name: raysearch
  run_options:
    - --env RAYSEARCH_STORAGE=s3://my-bucket/raysearch
    - --env AWS_REGION=us-west-2

file_mounts:
  ~/.ray/auth_token: ~/.ray/auth_token

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: m6i.xlarge
      BlockDeviceMappings: &disk [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 200}}]
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: ray-autoscaler-v1} # for S3
      BlockDeviceMappings: *disk

setup_commands: []
head_setup_commands: [pip install --user boto3]
# Each of these runs in the node's own container. The dashboard stays on loopback.
head_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_AUTH_MODE=token ray start --address=$RAY_HEAD_IP:6379
