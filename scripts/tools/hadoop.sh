# conda-forge has no Hadoop, but this release of Spark bundles Hadoop 2.7.3 with its servers.
# WebHDFS also needs Jersey 1, and Debian's fails on Java 8 as soon as a path has an escape.
conda_install --no-deps pyspark=2.4.6 openjdk=11
apt_install zip
apt_unpack libjersey1-{core,server,servlet}-java libjsr311-api-java libjaxb-java libistack-commons-java

mkdir "$prefix/jars"
cp "$prefix"/usr/share/java/{jersey1-{core,server,servlet},jsr311-api,jaxb-{core,runtime},istack-commons-runtime}.jar "$prefix/jars"
# Jetty would fetch this file's DTD from the internet at each start.
zip -q -d "$prefix/jars/jersey1-servlet.jar" META-INF/taglib.tld
# Java starts sooner without the rest of Spark.
for library in hadoop-{annotations,auth,common,hdfs} commons-{cli,codec,collections,configuration,httpclient,io,lang-2,logging,math3,net} \
  activation apacheds api avro-1 gson guava htrace http jackson-{core,mapper}-asl javax.servlet jaxb jetty log4j netty protobuf slf4j xercesImpl xmlenc; do
  mv "$prefix/pyspark/jars/$library"*.jar "$prefix/jars"
done
rm -rf "$prefix/pyspark"
