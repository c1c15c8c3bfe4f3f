# Usage: ruby -I FOLDER_OF_NEST cases.rb CASE [SECONDS]
require "nest"
require "zlib"
$stdout.sync = true
Warning[:experimental] = false
SECONDS = Float(ARGV[1] || 1)

def cpu_now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
def wall_now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def add_up(rounds)
  sum = i = 0
  while i < rounds
    sum = (sum + i) & 0xffff
    i += 1
  end
  sum
end

def burn(seconds)
  finish = cpu_now + seconds
  add_up(20_000) while cpu_now < finish
end

module Shop
  class Cart
    def self.outer(cart)
      Nest.yielding { Nest.calling(cart, :called) }
    end

    def called
      Nest.protecting do
        Nest.tail { inner }
      end
    end

    def inner = @waits ? report : Nest.count(3000)

    def report
      @waits = "a" =~ /a/
      [1].each { [2].each { defined_by_block } }
    end

    define_method(:defined_by_block) do
      places = caller_locations(0).map { |at| [at.base_label, at.path, at.lineno].join("\t") }
      puts(places, "ready") || $stdin.read
    end

    def wait_deep_down = (@waits = true) && Cart.outer(self)
  end
end

def nests
  cart = Shop::Cart.new
  finish = cpu_now + SECONDS
  while cpu_now < finish
    i = 0
    Shop::Cart.outer(cart) while (i += 1) < 100
  end
end

def waits
  cart = Shop::Cart.new
  200.times { Shop::Cart.outer(cart) }
  cart.wait_deep_down
end

TEXT = Random.new(1).bytes(20_000)
def in_ruby = add_up(100_000)
def in_extension = Nest.count(2_000_000)
def in_zlib = Zlib::Deflate.deflate(TEXT)

# Prints the seconds that each part took.
def splits
  spent = Hash.new(0)
  until spent.values.sum > SECONDS
    %i[in_ruby in_extension in_zlib].each do |part|
      start = cpu_now
      10.times { send(part) }
      spent[part] += cpu_now - start
    end
  end
  puts spent.values.join(" ")
end

def in_thread = burn(SECONDS / 4)
def in_other_thread = burn(SECONDS / 4)
def in_fiber = burn(SECONDS / 40)
def in_ractor(seconds) = burn(seconds)
def await(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take

def spreads
  Thread.new do
    Thread.current.name = "a name of more than fifteen bytes"
    in_thread
  end.join
  fiber = Fiber.new { loop { in_fiber && nil || Fiber.yield } }
  10.times { fiber.resume }
  ractor = Ractor.new(SECONDS / 4) do |seconds|
    Thread.current.name = "lightweight"
    in_ractor(seconds)
  end
  await(ractor)
end

def parks
  queue = Queue.new
  threads = %w[first second].map { |name| Thread.new { queue.pop }.tap { _1.name = name } }
  Thread.pass until threads.all?(&:stop?)
  puts("ready") || $stdin.read
end

def litters = Array.new(1000) { |i| i.to_s }

# Prints the seconds that the collector took.
def collects
  kept = Array.new(300_000) { |i| i.to_s }
  # Ruby's own figure would count the other thread too.
  spent = GC.stat[:time] / 1000.0
  unlocked = Thread.new { Nest.burn_unlocked(SECONDS / 4) }
  finish = cpu_now + SECONDS
  while cpu_now < finish
    start = litters && cpu_now
    GC.start
    spent += cpu_now - start
  end
  unlocked.join
  puts spent if kept
end

def sleeps = sleep(SECONDS)
def reads(pipe) = pipe.read(1)
def competes = burn(SECONDS / 2)

def contends
  reader, writer = IO.pipe
  threads = [Thread.new { sleeps }, Thread.new { reads(reader) }]
  Thread.pass until threads.all?(&:stop?)
  Array.new(2) { Thread.new { competes } }.each(&:join)
  writer.write("x")
  threads.each(&:join)
end

# Each method is in a class and a file of its own number, and calls the step of its last digit.
def churns
  10.times { |digit| eval("def step_#{digit} = add_up(5000)") }
  finish = cpu_now + SECONDS
  (1..).each do |n|
    eval("class K#{n}; def m#{n} = step_#{n % 10}; end; K#{n}.new.m#{n}", TOPLEVEL_BINDING, "f#{n}.rb")
    Object.send(:remove_const, "K#{n}")
    n % 300 == 0 ? GC.compact : n % 20 == 0 && GC.start(full_mark: false)
    break if cpu_now > finish && !File.exist?("hold")
  end
end

def descend(depth) = depth > 1 ? Nest.yielding { descend(depth - 1) } : burn(SECONDS)
def goes_deep = descend(500)

def raises
  finish = cpu_now + SECONDS
  while cpu_now < finish
    begin
      Nest.yielding { raise "up" }
    rescue StandardError
      add_up(100)
    end
  end
end

def in_parent = burn(SECONDS / 4)
def in_child = burn(SECONDS / 4)

def forks
  repeat_while_held(:in_parent, "hold-parent")
  Process.wait(fork { repeat_while_held(:in_child, "hold-child") })
  exec(*ARGV.drop(2))
end

def early = add_up(15_000)
def late = add_up(15_000)

# Prints the seconds that each of the two took.
def bursts
  spent = [0, 0]
  while spent.sum < SECONDS
    sleep(rand * 0.002)
    times = [cpu_now, early && cpu_now, late && cpu_now]
    2.times { |i| spent[i] += times[i + 1] - times[i] }
  end
  puts spent.join(" ")
end

# Prints the seconds that threads waited for their first turn.
def queues_up
  GC.disable
  waits = Array.new(10) do
    born = wall_now
    Nest.keep_waiting(SECONDS / 10) { (wall_now - born).tap { burn(0.01) } }.value
  end
  puts waits.sum
end

# Each gets the stack of one that has ended, and that Ruby has not yet collected.
def follows_on
  GC.disable
  4.times do
    Thread.new { in_thread }.tap { burn(0.01) }.join
    Thread.new { in_other_thread }.tap { burn(0.01) }.join
  end
  4.times { await(Ractor.new(SECONDS / 4) { in_ractor(_1) }) }
end

def hides
  require "fiddle"
  prctl = Fiddle::Function.new(Fiddle::Handle::DEFAULT["prctl"], [Fiddle::TYPE_INT] * 2, Fiddle::TYPE_INT)
  set_dumpable = 4
  repeat_while_held(:burns, "hold-visible")
  prctl.call(set_dumpable, 0)
  Nest.burn_unlocked(SECONDS)
end

def burns = burn(SECONDS)

# A test keeps the file in existence until it has enough samples.
def repeat_while_held(name, file)
  send(name)
  send(name) while File.exist?(file)
end

send(ARGV[0])
send(ARGV[0]) while File.exist?("hold")
