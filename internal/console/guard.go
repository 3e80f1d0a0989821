package console

import (
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// contentPolicy lets a page load nothing but the console's own files, and run no inline script or style.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const longestBody = 64 << 10

var (
	errNoLogin  = errors.New("log in first, or send a token as Authorization: Bearer TOKEN")
	errReadOnly = errors.New("this login is read-only, and changes nothing")
)

// guard refuses requests for another host's name, and changes that another site asks for.
func (c *console) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	if c.settings.Proxy != "" {
		_ = origins.AddTrustedOrigin(c.settings.Proxy) // the config has checked it
	}
	next = origins.Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !c.answersTo(r.Host) {
			http.Error(w, "the console does not answer to this host name: use its own address, or give console-proxy", http.StatusMisdirectedRequest)
			return
		}
		if r.ContentLength != 0 {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // a recorder in a test has none
			r.Body = http.MaxBytesReader(w, r.Body, longestBody)
		}
		next.ServeHTTP(w, r)
	})
}

// answersTo takes any port, so that a tunnel works. A page of another site that has pointed its own name at us fails here.
func (c *console) answersTo(hostAndPort string) bool {
	nameIn := func(text string) string { return strings.ToLower((&url.URL{Host: text}).Hostname()) }
	host := nameIn(hostAndPort)
	isStated := host == nameIn(c.settings.Address) || host == nameIn(strings.TrimPrefix(c.settings.Proxy, "https://"))
	isCertified := c.certificate != nil && c.certificate.Leaf.VerifyHostname(host) == nil
	return host != "" && (isLoopback(host) || isStated || isCertified)
}

func (c *console) accessOf(r *http.Request) access {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return c.tokens.accessOfToken(token)
	}
	if cookie, err := r.Cookie(cookieName(r, "session")); err == nil {
		return c.tokens.accessOfSession(cookie.Value)
	}
	return noAccess
}

// needs lets only a login with some access through.
func (c *console) needs(least access, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch has := c.accessOf(r); {
		case has >= least:
			next(w, r)
		case has == readOnly:
			c.fail(w, r, errReadOnly)
		case isAPI(r):
			w.Header().Set("WWW-Authenticate", "Bearer")
			c.fail(w, r, errNoLogin)
		case r.Method == http.MethodGet:
			c.askForToken(w, r, loginForm{Next: r.URL.RequestURI()})
		default:
			c.askForToken(w, r, loginForm{})
		}
	}
}

// cookieName has the port, since a browser shares cookies among the consoles of one host.
func cookieName(r *http.Request, purpose string) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "piecewise-" + purpose + port
}

// setCookie removes the cookie if its life is negative.
func (c *console) setCookie(w http.ResponseWriter, r *http.Request, purpose, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r, purpose), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: c.certificate != nil || c.settings.Proxy != "",
	})
}

type loginForm struct {
	Next    string
	IsWrong bool
}

func (c *console) askForToken(w http.ResponseWriter, r *http.Request, form loginForm) {
	c.render(w, r, http.StatusUnauthorized, loginPage, form)
}

// logIn takes a token from a link or from the form, and leads on to an address without it.
func (c *console) logIn(w http.ResponseWriter, r *http.Request) {
	token := r.FormValue("token")
	next := localPath(r.FormValue("next"))
	if c.tokens.accessOfToken(token) == noAccess {
		c.askForToken(w, r, loginForm{Next: next, IsWrong: token != ""})
		return
	}
	c.setCookie(w, r, "session", sessionOf(token, time.Now().Add(sessionLife).Unix()), sessionLife)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *console) logOut(w http.ResponseWriter, r *http.Request) {
	c.setCookie(w, r, "session", "", -time.Second)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

// localPath returns "/" for anything that could lead to another site.
func localPath(path string) string {
	parsed, err := url.Parse(path)
	if err != nil || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.Contains(parsed.Path, `\`) {
		return "/"
	}
	return path
}
