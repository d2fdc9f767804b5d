# TraceLens on PostgreSQL. Put POSTGRES_PASSWORD (letters and digits) in a .env file beside this one.
# Rows and payloads are both synced to their volumes before a sender gets its 2xx.
services:
  tracelens:
    build: .
    restart: unless-stopped
    stop_grace_period: 15s
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["payloads:/data"]
    environment:
      DATABASE_URL: postgresql://tracelens:${POSTGRES_PASSWORD:?choose one}@postgres/tracelens
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17.12
    restart: unless-stopped
    command: ["postgres", "-c", "wal_recycle=off"]  # So that an erasure can remove the log that holds the erased text.
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: tracelens
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one}
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "tracelens"]
      interval: 2s
      retries: 30

volumes:
  payloads:
  database:
