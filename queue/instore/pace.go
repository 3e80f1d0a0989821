package instore

import "time"

const (
	// Listings are at least shortestPause apart, and in an idle queue longestPause.
	shortestPause = 200 * time.Millisecond
	longestPause  = 10 * time.Second
	// filesInAPage is how many files one request lists in a bucket.
	filesInAPage = 1000
)

// pauseAfter returns the pause before the next look, when nothing has happened for so long. What
// is expected soon is found soon, and a long wait costs few requests.
func pauseAfter(quiet time.Duration) time.Duration {
	return min(max(quiet/4, shortestPause), longestPause)
}

// pace spaces out the listings of a folder.
type pace struct {
	// active is when something last happened, and listed when the last listing began.
	active, listed time.Time
	// pages is the number of requests that the last listing took.
	pages int
}

func newPace() pace { return pace{active: time.Now(), pages: 1} }

func (p *pace) noteListing(began time.Time, files int) {
	p.listed = began
	p.pages = 1 + files/filesInAPage
}

// due returns the time for the next listing. One of many pages earns a longer pause.
func (p *pace) due() time.Time {
	pause := pauseAfter(p.listed.Sub(p.active))
	return p.listed.Add(pause * time.Duration(p.pages))
}

func (p *pace) isDue() bool { return !time.Now().Before(p.due()) }
