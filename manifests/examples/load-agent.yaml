# Values for the main chart: the load average at its defaults, and two more measures.
loadwatcher:
  args:
    thresholds:
      load: {}
      memory: {hot: 80, overloaded: 90}
      cpuPressure: {}
