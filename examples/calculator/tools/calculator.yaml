tools:
  - name: calculate
    description: Works out arithmetic, with + - * / // % **, pi, e, and functions such as sqrt, sin and log.
    script: arithmetic
    parameters:
      expression:
        type: string
        description: For example, sqrt(2) * 10 ** 3.
        required: true
