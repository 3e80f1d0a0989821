package view

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/piecewise-mft/piecewise/aggregator"
	"github.com/piecewise-mft/piecewise/internal/fault"
	"github.com/piecewise-mft/piecewise/internal/piece/ranges"
	"github.com/piecewise-mft/piecewise/internal/send/sendstatus"
)

// Transfers are those under way, for each state folder that has some.
type Transfers struct {
	Sites []SiteTransfers `json:"sites"`
}

// SiteTransfers is a page of one state folder's transfers.
type SiteTransfers struct {
	Site  string `json:"site"`
	Role  string `json:"role"`
	Agent string `json:"agent"`
	Page
	Transfers []Transfer `json:"transfers"`
	Error     string     `json:"error,omitempty"`
}

// Transfer is one that is under way.
type Transfer struct {
	ID      string    `json:"transferId"`
	Name    string    `json:"name"`
	Host    string    `json:"sourceHost"`
	Partner string    `json:"partner,omitempty"`
	Queue   string    `json:"queue,omitempty"`
	Started time.Time `json:"startTime"`
	// State is receiving, landing, stalled, sending or awaiting-receipt.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty"`
	// Bytes have come, of Size. A sender's are an estimate from its pieces. Either is nil where it is not known.
	Bytes *int64 `json:"bytes"`
	Size  *int64 `json:"size"`
	// Pieces have come, of TotalPieces, which is 0 where it is not known. Highest is the furthest of them.
	Pieces      int64  `json:"pieces"`
	TotalPieces int64  `json:"totalPieces"`
	Highest     int64  `json:"highestPiece"`
	Missing     string `json:"missing,omitempty"`
	// Rate is in bytes a second. It and SecondsLeft are nil where they are not known.
	Rate        *int64   `json:"rate"`
	SecondsLeft *int64   `json:"secondsLeft"`
	Actions     []Action `json:"actions"`

	lastPiece time.Time
}

// Transfers reads them, the receivers' first.
func (r *Reader) Transfers(ctx context.Context, skip int) *Transfers {
	all := &Transfers{Sites: []SiteTransfers{}}
	now := time.Now()
	for _, s := range r.sites {
		transfers, count, err := s.underway(ctx, skip, PageSize)
		shown := SiteTransfers{Site: s.id, Role: s.role, Agent: s.name(), Page: Page{skip, count}, Transfers: transfers}
		if err != nil {
			shown.Error = err.Error()
		}
		// The busiest are picked, and then put in an order that holds still.
		slices.SortFunc(transfers, func(a, b Transfer) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID)) })
		for i := range transfers {
			transfers[i].Actions = s.actionsOn(transfers[i].ID, Cancel)
			r.speeds.measure(s.id, &transfers[i], now)
		}
		if count > 0 || err != nil {
			all.Sites = append(all.Sites, shown)
		}
	}
	r.speeds.forgetBefore(now.Add(-time.Minute))
	slices.SortStableFunc(all.Sites, func(a, b SiteTransfers) int { return cmp.Compare(a.Role, b.Role) })
	return all
}

func (s *site) underway(ctx context.Context, skip, limit int) (transfers []Transfer, count int64, err error) {
	transfers = []Transfer{}
	if s.isReceiver() {
		page, count, err := aggregator.ReadUnderway(s.root, skip, limit)
		for _, t := range page {
			transfers = append(transfers, incoming(t))
		}
		return transfers, count, unlessUnused(err)
	}
	status, err := sendstatus.ReadUnderway(ctx, s.folder, skip+limit)
	for _, t := range status.Sending {
		transfers = append(transfers, outgoing(t))
	}
	for _, t := range status.Awaiting {
		transfers = append(transfers, sent(t, "awaiting-receipt"))
	}
	return pageOf(transfers, skip), status.SendingCount + status.AwaitingCount, unlessUnused(err)
}

func incoming(u aggregator.Underway) Transfer {
	t := Transfer{
		ID: u.TransferID, Name: u.TargetName, Host: u.SourceHost, Partner: u.Partner, Started: u.StartTime, State: "receiving",
		Bytes: &u.Bytes, Size: u.Size, Pieces: u.Received, TotalPieces: u.TotalPieceCount, Highest: u.Highest, Missing: u.Missing,
		lastPiece: u.LastPieceTime,
	}
	if u.Missing == "" || u.ReasonCode == string(fault.BaseMissing) {
		t.Missing = ""
		t.State = "landing"
		t.Reason = u.Reason
	}
	if u.IsStalled {
		t.State = "stalled"
	}
	return t
}

func sent(a sendstatus.AwaitingTransfer, state string) Transfer {
	return Transfer{ID: a.TransferID, Name: a.TargetName, Host: a.SourceHost, Queue: a.Queue, Started: a.StartTime, State: state}
}

func outgoing(s sendstatus.SendingTransfer) Transfer {
	t := sent(s.AwaitingTransfer, "sending")
	t.Pieces = s.Confirmed
	t.Highest = s.Confirmed
	t.TotalPieces = s.TotalPieceCount
	if rest := (ranges.Range{First: s.Confirmed + 1, Last: cmp.Or(s.TotalPieceCount, ranges.Open)}); rest.First <= rest.Last {
		t.Missing = ranges.Set{rest}.String()
	}
	if s.TotalPieceCount > 0 {
		t.Size = &s.Size
		t.Bytes = new(int64(float64(s.Size) * float64(s.Confirmed) / float64(s.TotalPieceCount)))
	}
	return t
}

// A rate is that of about this long a time.
const rateWindow = 10 * time.Second

// speeds remembers how far the transfers had come when they were last shown.
type speeds struct {
	mu   sync.Mutex
	seen map[string][]reading
}

type reading struct {
	at    time.Time
	bytes int64
}

// measure gives a transfer its rate and its time left. At first sight, the rate is the mean since its start.
func (s *speeds) measure(site string, t *Transfer, now time.Time) {
	if t.Bytes == nil || t.Missing == "" || t.State == "stalled" {
		return
	}
	from := s.note(site+t.ID, reading{now, *t.Bytes})
	isFirstSight := now.Sub(from.at) < time.Second
	if isFirstSight && now.Sub(t.lastPiece) > rateWindow {
		return
	}
	if isFirstSight {
		from = reading{at: t.Started}
	}
	rate := int64(float64(max(*t.Bytes-from.bytes, 0)) / max(now.Sub(from.at), time.Second).Seconds())
	t.Rate = &rate
	if rate > 0 && t.Size != nil {
		t.SecondsLeft = new(max(*t.Size-*t.Bytes, 0)/rate + 1)
	}
}

// note adds a reading, and returns the one to measure from.
func (s *speeds) note(key string, latest reading) reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil {
		s.seen = map[string][]reading{}
	}
	readings := s.seen[key]
	if len(readings) == 0 || latest.at.Sub(readings[len(readings)-1].at) >= time.Second {
		readings = append(readings, latest)
	}
	for len(readings) > 1 && latest.at.Sub(readings[1].at) >= rateWindow {
		readings = readings[1:]
	}
	s.seen[key] = readings
	return readings[0]
}

func (s *speeds) forgetBefore(moment time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.seen, func(_ string, readings []reading) bool { return readings[len(readings)-1].at.Before(moment) })
}
