module ledger;
struct Account(T) {
    T total;
    pragma(inline, false) void post(T amount, const(char)[] note) { total += amount + note.length; }
}
void main() {
    Account!long account;
    account.post(1, "rent");
}
