# TraceLens on PostgreSQL and S3. Put POSTGRES_PASSWORD and S3_SECRET (letters and digits) in a .env file beside this one.
services:
  tracelens:
    build: .
    restart: unless-stopped
    stop_grace_period: 15s
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["tracelens:/data"]
    environment: &settings
      DATABASE_URL: postgresql://tracelens:${POSTGRES_PASSWORD:?choose one}@postgres/tracelens
      TRACELENS_S3_BUCKET: tracelens
      TRACELENS_S3_ENDPOINT: http://s3:8333
      AWS_ACCESS_KEY_ID: tracelens
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose one}
    depends_on:
      postgres: { condition: service_healthy }
      bucket: { condition: service_completed_successfully }

  bucket:
    build: .
    restart: on-failure
    environment: *settings
    depends_on: [s3]
    entrypoint:
      - python
      - -c
      - |
        import boto3
        s3 = boto3.client("s3", endpoint_url="http://s3:8333")
        if "tracelens" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="tracelens")

  postgres:
    image: postgres:17
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: tracelens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "tracelens"]
      interval: 2s
      retries: 30

  s3:
    image: chrislusf/seaweedfs
    restart: unless-stopped
    command: server -s3 -dir=/data
    volumes: ["s3:/data"]
    environment:
      AWS_ACCESS_KEY_ID: tracelens
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose one}

volumes:
  tracelens:
  postgres:
  s3:
