deadline: 2026-03-02
timezone: Europe/Oslo
penalty: {once: 50%}
extensions: {Cy Marsh: 2 days}
max_attempts: 5
