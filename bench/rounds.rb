# As rounds.py. Usage: ruby rounds.rb SECONDS THREADS
def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def level0
  rounds = []
  last = start = now
  finish = start + Float(ARGV[0])
  while last < finish
    i = 0
    i += 1 while i < 1000
    time = now
    rounds << time - last
    last = time
  end
  puts "lost_pct #{100 * (1 - rounds.size * rounds.sort[rounds.size / 2] / (last - start))}"
end

(1..20).each { |depth| eval("def level#{depth} = catch { level#{depth - 1} }") }
(Integer(ARGV[1]) - 1).times { Thread.new { sleep } }
sleep 0.05
level20
