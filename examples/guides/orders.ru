# A page that takes too long. docs/guide-ruby.md explains why.
require "json"
require "zlib"

module Prices
  # It stands for a query to a database.
  def self.find(id)
    sleep 0.001
    id * 7 % 100
  end
end

class Orders
  def rows = (1..100).map { |id| { id: id, price: Prices.find(id), notes: notes(id) } }

  def notes(id) = Array.new(1000) { |line| "note #{line * id % 977}" }

  def call(_request)
    body = Zlib.gzip(JSON.generate(rows), level: Zlib::BEST_COMPRESSION)
    [200, { "content-encoding" => "gzip" }, [body]]
  end
end

run Orders.new
