# As pause.c, below 60 of Ruby's frames: it adds up the gaps between readings of the clock.
# Usage: ruby pause.rb SECONDS
def work
  seconds = Float(ARGV[0])
  gaps = 0.0
  last = start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  while last < start + seconds
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    gaps += now - last if now - last > 2e-6
    last = now
  end
  puts "all_gaps_pct #{100 * gaps / seconds}"
end

def descend(depth) = depth == 0 ? work : catch { descend(depth - 1) }

descend(19)
