# Set WEATHER_URL to a wttr.in server, such as https://wttr.in.
metadata:
  actionId: weatherReport
run:
  http:
    url: "{{ env('WEATHER_URL') }}/{{ get('location') }}?{{ get('units') }}"
    query:
      format: "%l: %C, %t, wind %w"
    timeout: 20
