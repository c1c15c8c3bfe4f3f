program ledger;
{$mode objfpc}
type
  TAccount = class
    total: longint;
    function Post(amount: longint; flag: byte): longint;
  end;

function TAccount.Post(amount: longint; flag: byte): longint;
begin
  Post := total + amount + flag;
end;

begin
  TAccount.Create.Post(1, 2);
end.
