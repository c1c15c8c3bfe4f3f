module ledger
contains
  subroutine post(total)
    real(8), volatile :: total
    total = total + 1
  end subroutine
end module

program books
  use ledger
  real(8) :: total = 0
  call post(total)
  call audit(total)
end program

subroutine audit(total)
  real(8) :: total
  total = total * 2
end subroutine
