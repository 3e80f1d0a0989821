//go:build linux

package testserver

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/piecewise-mft/piecewise/internal/testing/testtool"
)

// The main classes of Hadoop's programs.
const (
	nameNodeClass = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNodeClass = "org.apache.hadoop.hdfs.server.datanode.DataNode"
	shellClass    = "org.apache.hadoop.fs.FsShell"
	haAdminClass  = "org.apache.hadoop.hdfs.tools.DFSHAAdmin"
)

// BlockSize is that of a cluster for tests. It is small, so that files span several blocks.
const BlockSize = 8 << 20

// Cluster is a running HDFS, which ends with the test that started it. It takes
// seconds to start, so subtests should share one.
type Cluster struct {
	// Native and Web reach the same files, by hdfs:// and by WebHDFS, as a user without
	// special rights. With one name node, their Stop and Start cut and restore the way to it.
	Native, Web *Server
	// NameNodes and DataNode are the processes, to stop, start or freeze.
	NameNodes []*Server
	DataNode  *Server
	// Keys is the Kerberos server of a secure cluster.
	Keys *Server

	home      *Server // holds the settings
	prefix    string  // holds Java and Hadoop
	webPorts  []string
	settings  map[string]string
	javaFlags []string
}

// HDFS starts a name node and a data node.
func HDFS(t testing.TB) *Cluster {
	c := newCluster(t, 1)
	c.start()
	c.Native = c.proxyTo("hdfs", c.NameNodes[0].Address)
	c.Web = c.proxyTo("webhdfs", c.webPorts[0])
	c.makeRoot()
	return c
}

// HDFSForBenchmarks starts a cluster with Hadoop's own block size, Java's best compiler and no proxy.
func HDFSForBenchmarks(t testing.TB) *Cluster {
	c := newCluster(t, 1)
	delete(c.settings, "dfs.blocksize")
	c.javaFlags = nil
	c.start()
	c.connectDirectly()
	c.makeRoot()
	return c
}

// HDFSWithStandby starts two name nodes, of which the second is the active one.
func HDFSWithStandby(t testing.TB) *Cluster {
	c := newCluster(t, 2)
	maps.Copy(c.settings, map[string]string{
		"fs.defaultFS":                            "hdfs://both",
		"dfs.nameservices":                        "both",
		"dfs.ha.namenodes.both":                   "0,1",
		"dfs.ha.fencing.methods":                  "shell(true)",
		"dfs.namenode.shared.edits.dir":           "file://" + c.home.file("edits"),
		"dfs.client.failover.proxy.provider.both": "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
		"dfs.client.failover.sleep.max.millis":    "1000",
		"dfs.namenode.rpc-address.both.0":         c.NameNodes[0].Address,
		"dfs.namenode.rpc-address.both.1":         c.NameNodes[1].Address,
		"dfs.namenode.http-address.both.0":        c.webPorts[0],
		"dfs.namenode.http-address.both.1":        c.webPorts[1],
	})
	c.start()
	c.Activate(1)
	c.connectDirectly()
	c.makeRoot()
	return c
}

// Activate makes a name node the active one. The other must be stopped, or on standby.
func (c *Cluster) Activate(index int) {
	c.mustRun(c.java(haAdminClass, "-transitionToActive", "--forceactive", fmt.Sprint(index)))
}

// Shell prepares Hadoop's own client, as the user of the URLs.
func (c *Cluster) Shell(args ...string) *exec.Cmd {
	command := c.java(shellClass, args...)
	command.Env = append(command.Env, "HADOOP_USER_NAME="+account)
	return command
}

func newCluster(t testing.TB, nameNodes int) *Cluster {
	c := &Cluster{home: newServer(t), DataNode: newServer(t), javaFlags: []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xverify:none"}}
	c.prefix = testtool.Tool(t, "hadoop")
	for range nameNodes {
		c.NameNodes = append(c.NameNodes, newServer(t))
		c.webPorts = append(c.webPorts, c.home.freeAddress())
	}
	c.settings = map[string]string{
		"fs.defaultFS":                    "hdfs://" + c.NameNodes[0].Address,
		"dfs.namenode.http-address":       c.webPorts[0],
		"dfs.datanode.address":            c.DataNode.Address,
		"dfs.datanode.http.address":       c.home.freeAddress(),
		"dfs.datanode.ipc.address":        c.home.freeAddress(),
		"dfs.datanode.hostname":           "localhost",
		"dfs.replication":                 "1",
		"dfs.blocksize":                   fmt.Sprint(BlockSize),
		"dfs.heartbeat.interval":          "1",
		"dfs.namenode.safemode.extension": "0",
		// Test files are not worth a sync of the name node's log.
		"dfs.namenode.edits.noeditlogchannelflush":   "true",
		"dfs.namenode.accesstime.precision":          "0",
		"hadoop.user.group.static.mapping.overrides": superuser + "=;" + account + "=;dr.who=",
	}
	return c
}

// superuser runs the servers.
const superuser = "hdfs"

func (c *Cluster) start() {
	c.writeSettings()
	c.mustRun(c.nameNode(0, "-format", "-nonInteractive"))
	for _, standby := range c.NameNodes[1:] {
		c.home.must(os.CopyFS(standby.file("dfs"), os.DirFS(c.NameNodes[0].file("dfs"))))
	}
	for index, node := range c.NameNodes {
		node.listen = func() { node.run(c.nameNode(index)) }
		node.Start()
	}
	c.DataNode.listen = func() { c.DataNode.run(c.server(c.DataNode, dataNodeClass)) }
	c.DataNode.Start()
	for _, address := range c.webPorts {
		testtool.Eventually(c.home.t, "the data node has joined", func() bool {
			_, state := request(http.MethodGet, "http://"+address+"/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState")
			return strings.Contains(state, `"NumLiveDataNodes" : 1`) && !strings.Contains(state, `"CapacityTotal" : 0,`)
		})
	}
}

func (c *Cluster) writeSettings() {
	hostname, err := os.Hostname()
	c.home.must(err)
	for name, text := range map[string]string{
		"core-site.xml": asXML(c.settings),
		"hdfs-site.xml": asXML(c.settings),
		"hosts":         "127.0.0.1 localhost\n127.0.0.1 " + hostname + "\n",
		"log4j.properties": "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\nlog4j.appender.out.target=System.err\n" +
			"log4j.appender.out.layout=org.apache.log4j.SimpleLayout\nlog4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR\n",
	} {
		testtool.WriteFile(c.home.t, c.home.file(name), text)
	}
	for _, name := range []string{"hdfs", "datanode", "static"} { // the servers insist on folders for their web pages
		c.home.must(os.MkdirAll(c.home.file("webapps/"+name), 0o777))
	}
}

func asXML(settings map[string]string) string {
	var properties strings.Builder
	for name, value := range settings {
		fmt.Fprintf(&properties, "<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	return "<configuration>\n" + properties.String() + "</configuration>\n"
}

// java prepares a program that finds hosts in a file of ours, and so asks no name server.
func (c *Cluster) java(class string, args ...string) *exec.Cmd {
	flags := []string{
		"-Xmx512m", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true", "-Djdk.net.hosts.file=" + c.home.file("hosts"),
		"-cp", c.home.Dir + ":" + filepath.Join(c.prefix, "jars", "*"),
	}
	command := exec.Command(filepath.Join(c.prefix, "bin", "java"), slices.Concat(flags, c.javaFlags, []string{class}, args)...)
	command.Env = []string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HADOOP_USER_NAME=" + superuser}
	return command
}

// server prepares a program that keeps its files in a node's folder.
func (c *Cluster) server(node *Server, class string, args ...string) *exec.Cmd {
	command := c.java(class, slices.Concat([]string{"-Dhadoop.tmp.dir=" + node.Dir}, args)...)
	command.Args = slices.Insert(command.Args, 1, "-Djava.io.tmpdir="+node.Dir)
	return command
}

func (c *Cluster) nameNode(index int, args ...string) *exec.Cmd {
	return c.server(c.NameNodes[index], nameNodeClass, slices.Concat([]string{fmt.Sprint("-Ddfs.ha.namenode.id=", index)}, args)...)
}

func (c *Cluster) mustRun(command *exec.Cmd) {
	c.home.t.Helper()
	if output, err := command.CombinedOutput(); err != nil {
		c.home.t.Fatalf("%v: %v\n%s", command.Args, err, output)
	}
}

func (c *Cluster) entrance(scheme string, hosts ...string) *Server {
	s := newServer(c.home.t)
	if len(hosts) > 0 {
		s.Address = strings.Join(hosts, ",")
	}
	s.Root = "/" + account
	s.base = scheme + "://" + account + "@" + s.Address
	return s
}

func (c *Cluster) proxyTo(scheme, address string) *Server {
	s := c.entrance(scheme)
	s.proxy(address)
	return s
}

func (c *Cluster) connectDirectly() {
	var addresses []string
	for _, node := range c.NameNodes {
		addresses = append(addresses, node.Address)
	}
	c.Native = c.entrance("hdfs", addresses...)
	c.Web = c.entrance("webhdfs", c.webPorts...)
}

// makeRoot gives the account a folder of its own.
func (c *Cluster) makeRoot() {
	root := "http://" + c.webPorts[len(c.webPorts)-1] + "/webhdfs/v1/" + account + "?user.name=" + superuser
	for _, operation := range []string{"&op=MKDIRS", "&op=SETOWNER&owner=" + account} {
		if status, reply := request(http.MethodPut, root+operation); status != http.StatusOK {
			c.home.t.Fatalf("%s: %d %s", operation, status, reply)
		}
	}
}

// request returns a reply's status and body, or 0 and an error's text.
func request(method, url string) (int, string) {
	request, _ := http.NewRequest(method, url, nil) // the method and the URL are good ones
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short one fails the caller's check
	return response.StatusCode, string(body)
}
