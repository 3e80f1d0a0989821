conda_install minio-client=2025.08.13.08.35.41
