# Spins without end below a call from C. It needs no extension and no standard library.
def inner
  count = 0
  count = (count + 1) % 9 while count
end

def outer = [0].each { inner }

outer
