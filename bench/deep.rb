# Works below 60 frames, a third of them in C. Usage: ruby deep.rb SECONDS
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

# Seconds on a CPU, or waiting for one.
def ready_time
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) +
    File.read("/proc/thread-self/schedstat").split[1].to_f / 1e9
end

def work
  ready_before = ready_time
  start = now
  rounds = 0
  until now > start + Float(ARGV[0])
    i = 0
    i += 1 while i < 20_000
    rounds += 1
  end
  wall = now - start
  puts "stopped_pct #{100 * (1 - (ready_time - ready_before) / wall)} rounds #{rounds}"
end

def descend(depth) = depth == 0 ? work : catch { descend(depth - 1) }

descend(19)
