procedure Ledger is
   Total : Integer := 0 with Volatile;
   procedure Post (Amount : Integer) is
   begin
      Total := Total + Amount;
   end Post;
   procedure Post (Amount : Float) is
   begin
      Total := Total + Integer (Amount);
   end Post;
begin
   Post (1);
   Post (2.0);
end Ledger;
