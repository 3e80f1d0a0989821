// Package notify sends chosen events of an agent's history by webhook and by mail.
//
// The history is the outbox. The webhook and each recipient of mail have a stored position in it,
// which moves on once the other side has taken an event. So a crash can repeat an event and
// loses none, and one that is away holds up no other.
package notify
