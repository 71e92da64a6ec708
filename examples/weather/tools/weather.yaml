tools:
  - name: get_weather
    description: The weather in a place right now.
    script: weatherReport
    parameters:
      location:
        type: string
        description: A town or an airport code, such as Lisbon or LIS.
        required: true
      units:
        type: string
        description: m for metric, u for US units.
        enum: [m, u]
        default: m
