deadline: 2020-01-01
timezone: UTC
penalty: {once: 50%}
weights: {triple: 20}
